"""What is measured. A job does one piece of work once, checks it, and returns its figures."""

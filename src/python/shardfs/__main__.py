from shardfs._files import run_program

run_program()

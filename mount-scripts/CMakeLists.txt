# What makes shardfs a part of the system: helpers, unit, completion and manual.
install(PROGRAMS shardfs-run TYPE BIN)
install(PROGRAMS mount.fuse.shardfs umount.fuse.shardfs TYPE SBIN)
install(FILES shardfs@.service DESTINATION lib/systemd/system)
install(FILES completion/shardfs.bash RENAME shardfs
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completion/shardfs.zsh RENAME _shardfs
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)

set(man_page ${CMAKE_CURRENT_BINARY_DIR}/shardfs.1)
add_custom_command(OUTPUT ${man_page}.gz
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-man-page.sh $<TARGET_FILE:shardfs> > ${man_page}
  COMMAND gzip -9nf ${man_page}
  DEPENDS shardfs make-man-page.sh shardfs.1.in
  COMMENT "Writing the man page" VERBATIM)
add_custom_target(man_page ALL DEPENDS ${man_page}.gz)
install(FILES ${man_page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# The Arrow module comes as its sources, since it has to fit the Arrow that the user gets.
set(module_sources ${CMAKE_INSTALL_DATADIR}/shardfs)
file(RELATIVE_PATH sources_from_bin
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/shardfs/arrow_module)
configure_file(shardfs-add-arrow.in shardfs-add-arrow @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/shardfs-add-arrow TYPE BIN)
install(DIRECTORY ../src/arrow_module DESTINATION ${module_sources})
install(FILES ../src/formats/arrow/module.h DESTINATION ${module_sources}/formats/arrow)

# A static library of the C files in the current folder. Further arguments are what it links.
function(wt_folder_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# Places a shared library where runs look for it, or in a folder below, in the build tree and in an installation.
function(wt_private_library name)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${WT_PRIVATE_BUILD_DIR}/${ARGN}
                                           INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
  target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:--as-needed)
  install(TARGETS ${name} LIBRARY DESTINATION ${WT_PRIVATE_DIR}/${ARGN})
endfunction()

# Copies a source file to `to`, a path below the private folder.
function(wt_private_file from to)
  configure_file(${from} ${WT_PRIVATE_BUILD_DIR}/${to} COPYONLY)
  get_filename_component(folder ${WT_PRIVATE_DIR}/${to} DIRECTORY)
  install(FILES ${WT_PRIVATE_BUILD_DIR}/${to} DESTINATION ${folder})
endfunction()

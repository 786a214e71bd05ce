file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(wt_engines STATIC ${sources})
target_link_libraries(wt_engines PUBLIC wt_bench wt_estimate)

# The plug-ins that fold ranks, each laid out as an installed package.
foreach(engine sglang vllm)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${engine}/plugin ${engine}/plugin/*.py)
  foreach(name ${modules})
    wt_private_file(${engine}/plugin/${name} plugins/${engine}/${name})
  endforeach()
  foreach(name METADATA entry_points.txt)
    wt_private_file(${engine}/plugin/${name} plugins/${engine}/warptime_${engine}_plugin-0.dist-info/${name})
  endforeach()
endforeach()

foreach(name __init__.py _api.py)
  wt_private_file(${PROJECT_SOURCE_DIR}/intercept/nixl/nixl/${name} plugins/nixl/nixl/${name})
endforeach()

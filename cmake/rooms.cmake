# weft_room(NAME [USES room...] [LINKS library...] [EXCLUDE regex])
#
# Makes the library weft_NAME from the sources in the current folder. A room sees its own headers and those of
# the rooms that it USES, each through a folder that holds one link, so any other include fails the build.
function(weft_room name)
  cmake_parse_arguments(ROOM "" "EXCLUDE" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(ROOM_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ROOM_EXCLUDE})
  endif()
  set(door ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${door})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${door}/${name} SYMBOLIC)
  list(TRANSFORM ROOM_USES PREPEND weft_)
  add_library(weft_${name} STATIC ${sources})
  target_include_directories(weft_${name} PUBLIC ${door})
  target_link_libraries(weft_${name} PUBLIC ${ROOM_USES} ${ROOM_LINKS} fmt::fmt Threads::Threads)
endfunction()

weft_room(routing USES fabric LINKS ${CMAKE_DL_LIBS})

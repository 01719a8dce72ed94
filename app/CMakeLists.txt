weft_room(app
  USES fabric mad routing sm discovery exporter sim
  LINKS CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::yaml PkgConfig::systemd
  EXCLUDE "_main\\.cpp$")
set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")

foreach(program weftd weft)
  add_executable(${program} ${program}_main.cpp)
  target_link_libraries(${program} PRIVATE weft_app)
  add_dependencies(programs ${program})
endforeach()

cmake_minimum_required(VERSION 3.21)
project(ptav_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(std_msgs REQUIRED)
find_package(service_msgs QUIET)  # Found early so that the next step sees it. Humble has none.

# ROS wheels from PyPI name include folders that exist only on the machine that built them.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(folders)
    list(FILTER folders EXCLUDE REGEX "^/opt/python/")
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
  endif()
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces std_msgs)

# rosidl owns the Python package of this name, so our sources go in beside its output.
install(DIRECTORY ptav_ros/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}" PATTERN "__pycache__" EXCLUDE)
foreach(node tracker verifier source selector localizer follower bridge recorder page gimbal mavlink)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(PROGRAMS scripts/ptav DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/ptav DESTINATION bin)
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(tests test TIMEOUT 1800)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

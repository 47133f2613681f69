# find_package(Tenon [COMPONENTS sdk tenon]) gives Tenon::sdk and tenon_add_plugin(), and
# Tenon::tenon where the runtime is installed too.
include(${CMAKE_CURRENT_LIST_DIR}/TenonSdkTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonAddPlugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake OPTIONAL)

foreach(component IN LISTS Tenon_FIND_COMPONENTS)
  if(TARGET Tenon::${component})
    set(Tenon_${component}_FOUND TRUE)
  elseif(Tenon_FIND_REQUIRED_${component})
    set(Tenon_FOUND FALSE)
    set(Tenon_NOT_FOUND_MESSAGE "this installation has no Tenon::${component}")
  endif()
endforeach()

# find_package(Tenon [COMPONENTS sdk tenon static]) gives Tenon::sdk and tenon_add_plugin(), and
# Tenon::tenon and Tenon::static where they are installed too.
include(${CMAKE_CURRENT_LIST_DIR}/TenonSdkTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonAddPlugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake OPTIONAL)
include(${CMAKE_CURRENT_LIST_DIR}/TenonStaticTargets.cmake OPTIONAL)

foreach(component IN LISTS Tenon_FIND_COMPONENTS)
  if(TARGET Tenon::${component})
    set(Tenon_${component}_FOUND TRUE)
  elseif(Tenon_FIND_REQUIRED_${component})
    set(Tenon_FOUND FALSE)
    set(Tenon_NOT_FOUND_MESSAGE "this installation has no Tenon::${component}")
  endif()
endforeach()

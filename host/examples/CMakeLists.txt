# Applications that embed an installed Tenon.
cmake_minimum_required(VERSION 3.25)
project(TenonEmbeddingExamples LANGUAGES C CXX)

find_package(Tenon REQUIRED COMPONENTS tenon)
find_package(Threads REQUIRED)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Tenon::tenon)

add_executable(serve serve.cpp)
target_compile_features(serve PRIVATE cxx_std_20)
target_link_libraries(serve PRIVATE Tenon::tenon Threads::Threads)

if(TARGET Tenon::static)
  add_executable(classify_static classify.c)
  target_link_libraries(classify_static PRIVATE Tenon::static)
endif()

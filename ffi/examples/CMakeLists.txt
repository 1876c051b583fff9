cmake_minimum_required(VERSION 3.16)
project(hivemem_examples C CXX)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
find_package(hivemem 0.1 REQUIRED)

add_executable(sample sample.c)
target_link_libraries(sample hivemem::hivemem)

add_executable(serve serve.c)
target_link_libraries(serve hivemem::hivemem)

add_executable(embed embed.cpp)
target_link_libraries(embed hivemem::static)

add_executable(live live.c)
target_link_libraries(live hivemem::hivemem)

add_executable(ordering_test_c ordering_test.c)
target_link_libraries(ordering_test_c hivemem::hivemem)

find_package(GTest QUIET)
if(GTest_FOUND)
  add_executable(ordering_test_cpp ordering_test.cpp)
  target_link_libraries(ordering_test_cpp hivemem::hivemem GTest::gtest_main)
endif()

cmake_minimum_required(VERSION 3.20)
project(score LANGUAGES CXX)

find_package(boresight REQUIRED)
add_executable(score score.cpp)
target_link_libraries(score PRIVATE boresight::boresight)

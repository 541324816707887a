cmake_minimum_required(VERSION 3.16)
project(hosts C CXX)
find_package(shaderdump 0.1 CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
# Otherwise the headers count as the system's, and their warnings are hidden.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

add_executable(c-host host.c)
target_link_libraries(c-host shaderdump::shaderdump Threads::Threads)
add_executable(cpp-host host.cpp)
target_link_libraries(cpp-host shaderdump::shared Threads::Threads)

cmake_minimum_required(VERSION 3.16)
project(spirv-passes CXX)

find_package(shaderdump CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SPIRV_TOOLS REQUIRED IMPORTED_TARGET SPIRV-Tools)

add_executable(spirv-passes main.cpp)
target_compile_features(spirv-passes PRIVATE cxx_std_17)
# This program is for dumping, so its release build keeps the call sites.
target_compile_definitions(spirv-passes PRIVATE SHADERDUMP_RELEASE)
target_link_libraries(spirv-passes shaderdump::shaderdump PkgConfig::SPIRV_TOOLS)

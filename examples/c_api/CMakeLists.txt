# Builds against an installed Tenon: cmake -S examples/c_api -B example -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(tenon-example C)

find_package(tenon 0.1 REQUIRED)
add_executable(example main.c)
target_link_libraries(example PRIVATE tenon::tenon)
add_executable(example-static main.c)
target_link_libraries(example-static PRIVATE tenon::static)

# These programs are built on request, by `./run bench`.
add_executable(json_reader EXCLUDE_FROM_ALL json_reader.cpp)
target_link_libraries(json_reader PRIVATE boresight third::fmt third::simdjson)

# It takes the modules' archives, for the linker can redirect calls only between those.
add_executable(serial_share EXCLUDE_FROM_ALL serial_share.cpp)
set(parallel_for _ZN9boresight6detail12parallel_forEmmRKSt8functionIFvmmEE)
set(records _ZN9boresight6detail8JsonFile7recordsERKNS0_10RecordListE)
target_compile_definitions(serial_share PRIVATE PARALLEL_FOR="${parallel_for}" RECORDS="${records}")
target_link_options(serial_share PRIVATE LINKER:--wrap=${parallel_for},--wrap=${records})
target_link_libraries(serial_share PRIVATE boresight_eval third::fmt)

set_target_properties(json_reader serial_share PROPERTIES UNITY_BUILD OFF)

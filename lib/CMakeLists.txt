add_subdirectory(Target)
add_subdirectory(Findings)
add_subdirectory(Dialect)

add_subdirectory(Target)
add_subdirectory(Findings)
add_subdirectory(Plan)
add_subdirectory(Dialect)

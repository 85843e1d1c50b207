set(has_plugin False)
if(TARGET CakePlugin)
  set(has_plugin True)
endif()
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# examples/embedding builds apart, against an install. clang-tidy reads these.
foreach(pair "decls;h" "defs;cpp")
  list(GET pair 0 kind)
  list(GET pair 1 suffix)
  set(ods ../../examples/embedding/Demo.td)
  cake_tablegen(${ods} ../../example/DemoDialect.${suffix}.inc -gen-dialect-${kind})
  cake_tablegen(${ods} ../../example/DemoOps.${suffix}.inc -gen-op-${kind})
endforeach()

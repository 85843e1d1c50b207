function(cake_dialect folder name)
  set(ops Dialect/${folder}/Ops.td)
  foreach(pair "decls;h" "defs;cpp")
    list(GET pair 0 kind)
    list(GET pair 1 suffix)
    set(to ${suffix}.inc)
    cake_tablegen(${ops} Dialect/${folder}/Dialect.${to}
      -gen-dialect-${kind} -dialect=${name})
    cake_tablegen(${ops} Dialect/${folder}/Types.${to}
      -gen-typedef-${kind} -typedefs-dialect=${name})
    cake_tablegen(${ops} Dialect/${folder}/Attrs.${to}
      -gen-attrdef-${kind} -attrdefs-dialect=${name})
    cake_tablegen(${ops} Dialect/${folder}/Ops.${to} -gen-op-${kind})
  endforeach()
endfunction()

cake_tablegen(Dialect/Base/Enums.td Dialect/Base/Enums.h.inc -gen-enum-decls)
cake_tablegen(Dialect/Base/Enums.td Dialect/Base/Enums.cpp.inc -gen-enum-defs)
cake_dialect(Hardware cake_hw)
cake_dialect(Role cake_role)
cake_dialect(Resource cake_res)
cake_dialect(Barrier cake_bar)
cake_dialect(Pipeline cake_pipe)
cake_dialect(Cake cake)
cake_tablegen(Transforms/Passes.td Transforms/Passes.h.inc
  -gen-pass-decls -name Derive)

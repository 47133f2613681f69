# Links INPUTS into the one object OUTPUT, in which only the symbols that match EXPORTS are global,
# and tenon_plugin_entry is called ENTRY.
function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Groups are dissolved, or a later link would discard this object's copy of an inline function.
run(${LINKER} --relocatable --force-group-allocation -o ${OUTPUT}.open ${INPUTS})
run(${NM} --defined-only --extern-only --format=just-symbols ${OUTPUT}.open
  OUTPUT_FILE ${OUTPUT}.private)
file(STRINGS ${OUTPUT}.private symbols)
list(FILTER symbols EXCLUDE REGEX ${EXPORTS})
list(JOIN symbols "\n" lines)
file(WRITE ${OUTPUT}.private "${lines}\n")

# GCC's "unique" symbols can be made local only by way of weak.
run(${OBJCOPY} --weaken-symbols=${OUTPUT}.private ${OUTPUT}.open)
run(${OBJCOPY} --localize-symbols=${OUTPUT}.private --redefine-sym tenon_plugin_entry=${ENTRY}
  ${OUTPUT}.open ${OUTPUT})
file(REMOVE ${OUTPUT}.open ${OUTPUT}.private)

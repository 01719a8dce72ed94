# What only the package has. `cmake --install` must not write to /etc, where it would overwrite a configuration.
set(root ${CPACK_TEMPORARY_DIRECTORY})
file(COPY ${root}/usr/share/weft/weft.yaml DESTINATION ${root}/etc/weft)
file(GLOB pages ${root}/usr/share/man/man*/*)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
# The builder's umask must not reach the package.
execute_process(COMMAND chmod -R go-w,a+rX ${root} COMMAND_ERROR_IS_FATAL ANY)

file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(warptime-device PRIVATE ${sources})
# Most rules leave their last members out.
target_compile_options(warptime-device PRIVATE -Wno-missing-field-initializers)

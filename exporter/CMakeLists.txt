weft_room(exporter USES fabric mad LINKS PkgConfig::prometheus ZLIB::ZLIB)

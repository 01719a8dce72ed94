weft_room(sm USES fabric mad routing LINKS sqlite_cpp OpenSSL::Crypto)

weft_room(discovery LINKS asio sqlite_cpp spdlog::spdlog OpenSSL::Crypto PkgConfig::rdma)

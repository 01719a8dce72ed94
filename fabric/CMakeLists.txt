weft_room(fabric LINKS Boost::headers)

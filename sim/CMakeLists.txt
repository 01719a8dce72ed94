weft_room(sim USES fabric mad)

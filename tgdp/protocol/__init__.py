"""The parts of a round that every party computes alike. Nothing here touches the network."""

"""The map's swarm: small programs that watch a text's structure, and together choose the next group.

It is not the specification's swarm, which is in `zoey.swarm` and changes no prediction of the map.
"""

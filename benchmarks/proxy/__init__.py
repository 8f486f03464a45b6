"""What `callsift proxy` costs beside its peers, and whether one reply can hold up another.

Linux only. The upstream and the clients share this process and its clock, and each proxy has its
own. The proxies take turns, so a ratio holds even if the machine's speed drifts.
"""

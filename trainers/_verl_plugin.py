"""verl's entry point. It only imports a plugin, so importing this registers every name."""

import sys

import callsift
from callsift.servers._hosts.names import AUTO, PREFIX
from callsift.trainers.verl import register

if "verl" in sys.modules:  # else a tool that imports every module has come by
    for name in (AUTO, *callsift.available(broken=True)):
        register(PREFIX + name, name)

"""Stands in for ControlWorld where ros_gz is not installed: its one field travels as a number."""

from types import SimpleNamespace

from rcl_interfaces.srv import ListParameters as ControlWorld


class _Time:
    def __init__(self, request):
        self.__dict__['request'] = request

    def __setattr__(self, name, value):
        self.request.depth += value * {'sec': 10**9, 'nanosec': 1}[name]


ControlWorld.Request.world_control = property(lambda me: SimpleNamespace(run_to_sim_time=_Time(me)))

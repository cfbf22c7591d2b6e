#!/usr/bin/env python3
"""Remakes payloads.tsv with pysparkplug and the protobuf classes that it ships: a name and hex on each line."""
import datetime, pathlib

from pysparkplug import DataType as T, Metric
from pysparkplug._protobuf import Payload

NOON = datetime.datetime(2024, 5, 1, 12, tzinfo=datetime.timezone.utc)
SCALARS = [
    (T.INT8, -8), (T.INT16, -1600), (T.INT32, -320000), (T.INT64, -(2**40)),
    (T.UINT8, 200), (T.UINT16, 60000), (T.UINT32, 2**32 - 1), (T.UINT64, 2**64 - 1),
    (T.FLOAT, 21.1), (T.DOUBLE, -0.25), (T.BOOLEAN, True), (T.STRING, "pümp"),
    (T.DATETIME, NOON), (T.BYTES, b"\0\1\2"), (T.TEXT, None),
]
ARRAYS = [
    (T.INT8_ARRAY, (-1, 2)), (T.INT16_ARRAY, (-300, 2)), (T.INT32_ARRAY, (-70000,)), (T.INT64_ARRAY, (-(2**40),)),
    (T.UINT8_ARRAY, (255,)), (T.UINT16_ARRAY, (65535,)), (T.UINT32_ARRAY, (2**32 - 1,)), (T.UINT64_ARRAY, (2**63,)),
    (T.FLOAT_ARRAY, (1.5, -2.0)), (T.DOUBLE_ARRAY, (0.1,)), (T.BOOLEAN_ARRAY, (True,) + (False,) * 7 + (True,)),
    (T.STRING_ARRAY, ("a", "", "bc")), (T.DATETIME_ARRAY, (NOON,)),
]


def payload(metrics, typed=True):
    return Payload(timestamp=1714564800000, seq=3, metrics=[metric.to_pb(include_dtype=typed) for metric in metrics])


def named(values):
    return [Metric(None, kind.name.lower(), kind, value=value, alias=alias) for alias, (kind, value) in enumerate(values)]


def structures():
    message = Payload()
    table = message.metrics.add(name="batch", datatype=16).dataset_value
    table.num_of_columns = 2
    table.columns.extend(["step", "delta"])
    table.types.extend([T.STRING, T.INT32])
    for step, delta in [("fill", -5), ("stir", 7)]:
        row = table.rows.add()
        row.elements.add(string_value=step)
        row.elements.add(int_value=delta % 2**32)
    motor = message.metrics.add(name="motor", datatype=19).template_value
    motor.template_ref = "Motor"
    motor.parameters.add(name="poles", type=T.INT32, int_value=4)
    torque = motor.metrics.add(name="torque", datatype=T.INT16, int_value=-12 % 2**32, is_historical=True)
    torque.properties.keys.append("engUnit")
    torque.properties.values.add(type=T.STRING, string_value="Nm")
    return message


def member_update():
    message = Payload()
    message.metrics.add(name="motor").template_value.metrics.add(name="torque", int_value=-13 % 2**32)
    return message


payloads = {
    "scalars": payload(named(SCALARS)),
    "arrays": payload(named(ARRAYS)),
    "aliases": payload([Metric(None, None, T.INT16, value=-3, alias=1), Metric(None, None, T.FLOAT, value=21.5, alias=8)], typed=False),
    "structures": structures(),
    "member": member_update(),
}
lines = (f"{name}\t{message.SerializeToString().hex()}\n" for name, message in payloads.items())
pathlib.Path(__file__).with_name("payloads.tsv").write_text("".join(lines))

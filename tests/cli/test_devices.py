"""`opsx devices`."""

import json

from typer.testing import CliRunner

import opsx
from opsx.cli import app


def test_json_lists_the_devices_in_order_with_their_capabilities():
    listed = json.loads(CliRunner().invoke(app, ["devices", "--json"]).stdout)["devices"]
    assert [device["id"] for device in listed] == [device.id for device in opsx.devices()]
    assert all("float32" in device["capabilities"]["dtypes"] for device in listed)


def test_a_broken_plugin_is_shown_with_its_reason_as_plain_text(add_plugin, make_plugin):
    def opsx_devices():
        raise RuntimeError("[/bold]\x1b[2J")

    add_plugin("broken", make_plugin(opsx_devices=opsx_devices))
    output = CliRunner().invoke(app, ["devices"]).stdout
    assert "ref:0" in output
    assert r"[/bold]\x1b[2J" in output

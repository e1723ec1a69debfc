import pytest

from edge_ad.sources.addresses import without_secrets


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:hunter2@camera:554/one",
        "RTSP://admin:hun@t/er2 hunter2@camera/one",
        "rtsp://admin:pass=hunter2@camera/one",
        "rtsp://admin:hunter2?a=b@camera",
        "rtsp:/admin:hunter2@camera/one",
        "admin:hunter2@camera/one",
        "http://camera/video?user=admin&pwd=hunter2&size=2",
        "http://camera/video?user=admin&password=a@hunter2",
        "http://camera/video.cgi?loginuse=admin&loginpas=hunter2",
        "http://camera/video?u=admin&p=a&hunter2",
        "rtsp://camera/user=admin_password=hunter2_channel=1",
        'rtspsrc location=rtsp://camera/one user-id=admin user-pw="a hunter2" ! decodebin ! appsink',
        "rtspsrc location=rtsp://camera/one user-pw=a@hunter2 ! decodebin ! appsink",
        "rtspsrc location=rtsp://camera/one user-pw=a&hunter2 ! decodebin ! appsink",
        "rtspsrc location=rtsp://admin:hunter2@camera/one ! decodebin ! appsink",
    ],
)
def test_passwords_are_hidden_in_every_form(source):
    assert "hunter2" not in without_secrets(source)


def test_a_mistyped_command_does_not_show_the_password(run, capsys):
    address = "rtsp://admin:hunter2@camera/one"
    assert "rtsp://***@camera/one" in run("inspect", address, "part.ead")[2]
    with pytest.raises(SystemExit):
        run("info", "part.ead", address)
    assert "rtsp://***@camera/one" in capsys.readouterr().err

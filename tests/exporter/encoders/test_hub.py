"""Telling a whole download from an interrupted one."""

from crosslens.exporter.encoders import hub


def test_a_download_that_lacks_a_shard_is_not_taken_for_whole(tmp_path):
    (tmp_path / "config.json").write_text('{"architecture": "resnet18"}')
    for number, is_whole in ((2, False), (1, True)):
        (tmp_path / f"model-0000{number}-of-00002.safetensors").touch()
        assert hub._is_whole(tmp_path) == is_whole

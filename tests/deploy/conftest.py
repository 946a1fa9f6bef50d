import pytest

from nasx import api


@pytest.fixture(scope="session")
def shipped(trained, tmp_path_factory):
    """The trained model as an ONNX file."""
    return api.export(trained.folder, tmp_path_factory.mktemp("shipped") / "model.onnx").path

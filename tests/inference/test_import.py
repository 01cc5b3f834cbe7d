import numpy as np
import onnx
import pytest
from onnx.parser import parse_model
from scipy.special import softmax

from facefold import Predictor, UserError
from facefold.deploy.importing import import_model

OPTIONS = {"labels": ["Angry", "happy", "x"], "size": None, "channels": "rgb", "scaling": "0..1"}
ORANGE = np.broadcast_to(np.uint8([255, 102, 0]), (20, 20, 3))


def channel_means(path, shape="N,3,16,16", axes="2,3", last="Identity"):
    """A model whose outputs are the means of its input's channels."""
    text = f"""<ir_version: 8, opset_import: ["" : 13]>
    means (float[{shape}] x) => (float[?,3] y) {{
        m = ReduceMean <axes = [{axes}], keepdims = 0> (x)
        y = {last}(m)
    }}"""
    onnx.save(parse_model(text), path)
    return path


@pytest.mark.parametrize(
    ("model", "options", "logits"),
    [
        ({}, {}, [1, 0.4, 0]),
        ({"last": "Softmax"}, {"scaling": "-1..1"}, [1, -0.2, -1]),
        ({"shape": "N,H,W,3", "axes": "1,2"}, {"size": 16, "channels": "bgr"}, [0, 0.4, 1]),
        ({"shape": "3,3,16,16"}, {"scaling": "255,100,0/1,2,1"}, [0, 1, 0]),
    ],
)
def test_an_imported_model_gets_the_input_that_it_asks_for(model, options, logits, tmp_path):
    import_model(channel_means(tmp_path / "m.onnx", **model), tmp_path / "b", **OPTIONS | options)
    (face,) = Predictor(tmp_path / "b", cropped=True)(ORANGE)
    assert list(face.probabilities) == ["anger", "happiness", "x"]
    np.testing.assert_allclose(list(face.probabilities.values()), softmax(logits), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["sad", "happy"]}, "gives 3 values, but --labels has 2"),
        ({"labels": ["sad", "Sadness", "happy"]}, "each output once"),
        ({"channels": "grey"}, "check --channels"),
        ({"size": 48}, "--size"),
        ({"scaling": "image-net"}, "did you mean 'imagenet'"),
        ({"scaling": "1,2/3"}, "does not suit rgb"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        import_model(channel_means(tmp_path / "m.onnx"), tmp_path / "b", **OPTIONS | options)
    assert not (tmp_path / "b").exists()


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "m.onnx").write_text("<html>Not found</html>")
    with pytest.raises(UserError, match="no whole ONNX model"):
        import_model(tmp_path / "m.onnx", tmp_path / "b", **OPTIONS)

import json
import subprocess
import sys
from base64 import b64encode
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facefold import UserError
from facefold.inference.bundle import SHIPPED
from facefold.inference.pyfunc import BundleModel
from facefold.tracking.packaging import save_model

# Without `site`, it finds only the libraries that the test has linked.
ELSEWHERE = """
import json, sys
sys.path += ["model/code", "libraries"]
import pandas  # With what it requires itself.
before = set(sys.modules)
import facefold_model
table = facefold_model._load_pyfunc("model/data/everyday").predict("photo.png")
names = {name.partition(".")[0] for name in sys.modules} - before
print(json.dumps([sys.modules["facefold"].__file__, table["label"].tolist(), sorted(names)]))
"""


def test_a_saved_model_runs_on_its_own_code_and_its_requirements(scene, tmp_path):
    save_model(SHIPPED, tmp_path / "model")
    Image.fromarray(scene((0, 90, 100, 100))).save(tmp_path / "photo.png")
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for path in Path(np.__file__).parents[1].iterdir():
        if not path.name.startswith("facefold"):
            (libraries / path.name).symlink_to(path)
    command = [sys.executable, "-I", "-S", "-c", ELSEWHERE]
    origin, labels, imported = json.loads(subprocess.check_output(command, cwd=tmp_path))

    assert "facefold.zip" in origin
    assert labels == BundleModel(str(SHIPPED)).predict(tmp_path / "photo.png")["label"].tolist()
    lines = (tmp_path / "model" / "requirements.txt").read_text().splitlines()
    required = {line.partition("==")[0].replace("_", "-") for line in lines}
    assert not required & {"facefold", "torch"}
    owners = packages_distributions()
    used = {owners[name][0].lower().replace("_", "-") for name in imported if name in owners}
    assert used - {"facefold"} <= required


def test_it_takes_images_in_the_forms_that_json_brings(scene, tmp_path):
    pixels, model = scene((0, 90, 100, 100)), BundleModel(str(SHIPPED))
    Image.fromarray(pixels).save(photo := tmp_path / "photo.png")
    address = f"data:image/png;base64,{b64encode(photo.read_bytes()).decode()}"
    expected = model.predict(pixels).drop(columns="source")
    for form in (str(photo), [str(photo)], [address], pixels.tolist(), [pixels.tolist()]):
        assert model.predict(np.array(form)).drop(columns="source").equals(expected)
    for wrong in (pixels.astype(int) + 256, pixels / 255, "data:image/png;base64,x"):
        with pytest.raises(UserError):
            model.predict(wrong)

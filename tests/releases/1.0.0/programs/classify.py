"""classify.py DIGITS_MODEL: a user's program, which each release keeps. It reads a drawn stroke."""

import sys

import numpy as np

import tenon

path = sys.argv[1]
image = np.zeros((1, 1, 8, 8), np.float32)
image[..., 3:5] = 1

model = tenon.Model(path, threads=2, backends=["cpu"], shape={"image": image.shape})
assert [(port.name, port.shape) for port in model.inputs] == [("image", ("batch", 1, 8, 8))]
assert "cpu" in {step.backend for step in model.steps()}
assert "cpu" in {backend.name for backend in tenon.plugins().backends}
session = tenon.Session(model)
(odds,) = session.run({"image": image})

lent = np.empty_like(odds)
session.bind_outputs({model.outputs[0].name: lent})
session.execute()
np.testing.assert_array_equal(lent, odds)

options = tenon.SessionOptions()
options.intra_op_num_threads = 1
familiar = tenon.InferenceSession(path, options, providers=["CPUExecutionProvider"])
np.testing.assert_allclose(familiar.run(None, {"image": image})[0], odds, atol=1e-5)

try:
    session.run({"image": image[0]})
    sys.exit("an input of the wrong rank was taken")
except tenon.Error as error:
    assert error.status == tenon.Status.INVALID_INPUT

print(f"It is a {odds.argmax()}.")

"""From face crops to a model's input: pixels, LBP, HOG or a frozen backbone's maps."""

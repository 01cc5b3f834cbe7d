# A pretrained transformer, fine-tuned in colour as is usual today.
input:
  size: 112 # The work grows with its square: 224 suits a GPU, and 56 a large set on a CPU.
  grey: false

model:
  name: vit_small_patch14_dinov2.lvd142m # Or any timm model, such as convnext_tiny.fb_in22k.
  pretrained: true # From the model hub; or name a folder in `weights`.
  dropout: 0

training:
  epochs: {count: 10, least_steps: 100, most_samples: 1000000}
  batch: auto # 64, or down to 16 on a small set.
  learning_rate: 0.001 # The new last layer's.
  backbone_factor: 0.1
  layer_decay: 0.85
  weight_decay: 0.05
  label_smoothing: 0.1
  ema: 0.999
  flip_consistency: 1
  flip_share: 0.25
  views: 2
  augment: {rotation: 15, zoom: 0.15, shift: 0.08, light: 0.3, erase: 0.5}

clips:
  training.batch: 32
  training.frames: 2 # Two random frames a step; all frames when predicting.
  training.views: 1

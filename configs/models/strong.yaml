# Larger models of the same families, for a GPU.
parser: en_core_web_lg
text: intfloat/e5-large-v2
joint: google/siglip-so400m-patch14-384
grounding:
  model: google/owlv2-base-patch16-ensemble
  threshold: 0.2
  max_regions: 6

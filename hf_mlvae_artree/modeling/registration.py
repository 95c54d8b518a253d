"""Make the models known to the Auto classes. The package imports this as soon as transformers is imported."""

from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

from ..configuration.artree import ARTreeConfig
from ..configuration.mlvae import MLVAEConfig
from .artree.models import ARTreeForSequenceClassification, ARTreeModel
from .mlvae.models import MLVAEForCausalLM, MLVAEModel

AutoConfig.register(ARTreeConfig.model_type, ARTreeConfig)
AutoModel.register(ARTreeConfig, ARTreeModel)
AutoModelForSequenceClassification.register(ARTreeConfig, ARTreeForSequenceClassification)

AutoConfig.register(MLVAEConfig.model_type, MLVAEConfig)
AutoModel.register(MLVAEConfig, MLVAEModel)
AutoModelForCausalLM.register(MLVAEConfig, MLVAEForCausalLM)

"""Gather the public names, and make the models known to transformers."""

from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification
from transformers.pipelines import PIPELINE_REGISTRY

from .configuration.artree import ARTreeConfig
from .configuration.mlvae import MLVAEConfig
from .data.corpus import load_corpus as load_corpus
from .inference.explanation import TreeExplanationPipeline
from .inference.latent_space import LatentSpace as LatentSpace
from .modeling.artree.models import ARTreeForSequenceClassification, ARTreeModel
from .modeling.mlvae.models import MLVAEForCausalLM, MLVAEModel
from .starters import starter as starter
from .tokenization import train_tokenizer as train_tokenizer

AutoConfig.register(ARTreeConfig.model_type, ARTreeConfig)
AutoModel.register(ARTreeConfig, ARTreeModel)
AutoModelForSequenceClassification.register(ARTreeConfig, ARTreeForSequenceClassification)

AutoConfig.register(MLVAEConfig.model_type, MLVAEConfig)
AutoModel.register(MLVAEConfig, MLVAEModel)
AutoModelForCausalLM.register(MLVAEConfig, MLVAEForCausalLM)

PIPELINE_REGISTRY.register_pipeline(
    "tree-explanation", pipeline_class=TreeExplanationPipeline, pt_model=AutoModelForSequenceClassification, type="text"
)

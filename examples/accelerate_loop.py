"""Train a new ml-VAE in a plain loop. Run it with `python`, or on several devices with `accelerate launch`."""

import torch
from accelerate import Accelerator
from sample_data import feedback
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, DataCollatorForLanguageModeling, set_seed

from hf_mlvae_artree import LatentSpace, MLVAEConfig, train_tokenizer

set_seed(0)
texts = feedback()["train"]["text"][:]
tokenizer = train_tokenizer(texts)
config = MLVAEConfig(vocab_size=len(tokenizer), embedding_size=64, hidden_size=64, plan_size=32, encoder_size=64)
model = AutoModelForCausalLM.from_config(config)
collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
loader = DataLoader(tokenizer(texts)["input_ids"], batch_size=16, shuffle=True, collate_fn=collator)

accelerator = Accelerator()
model, optimizer, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameters(), lr=6e-3), loader)
for epoch in range(6):
    for batch in loader:
        output = model(**batch)
        accelerator.backward(output.loss)
        optimizer.step()
        optimizer.zero_grad()
    accelerator.print(f"epoch {epoch}: reconstruction {output.reconstruction.mean():.1f}, KL {output.kl.mean():.1f}")

accelerator.print(*LatentSpace(accelerator.unwrap_model(model), tokenizer).sample(3, seed=0), sep="\n")

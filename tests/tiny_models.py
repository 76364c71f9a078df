"""Tiny random models with a small byte-level tokenizer, saved as folders."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from selfmend.tasks.conversions import conversions

CHATML = (
    "{{ bos_token }}{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content | trim }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
_SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
}
ARCHITECTURES = {
    "llama": _SHAPE,
    "qwen3": _SHAPE,
    "gemma3_text": _SHAPE | {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]},
    "gemma2": _SHAPE | {"attn_logit_softcapping": 5.0},
    "lfm2": _SHAPE | {"layer_types": ["conv", "full_attention"]},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
}


def tiny_tokenizer(template=CHATML, merges_anything=False):
    """It adds a BOS by default and pads with its EOS, as many real ones do."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not merges_anything)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<|bos|>", "<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = [f"{p.question} {p.solution} <Found a mistake.> <Check:" for p in conversions("training", 0)[:60]]
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<|bos|> $A", special_tokens=[("<|bos|>", 0)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|bos|>",
        eos_token="<|end|>",
        pad_token="<|end|>",
        chat_template=template,
    )


def save_tiny_model(folder, architecture="llama", context=1024, seed=0, **shape):
    tokenizer = tiny_tokenizer()
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=context,
        bos_token_id=0,
        eos_token_id=2,
        pad_token_id=2,
        initializer_range=0.3,  # at the usual 0.02 the context hardly moves the logits
        tie_word_embeddings=False,
        **ARCHITECTURES[architecture] | shape,
    )
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)

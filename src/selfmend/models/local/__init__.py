"""Models run in this process, through transformers and PEFT. Needs the [local] extra."""

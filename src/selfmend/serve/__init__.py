"""An OpenAI-compatible endpoint that applies a policy and strips correction markup."""

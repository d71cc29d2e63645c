"""The keys whose shape is unmistakable: a provider's fixed prefix, then a body of its length.

Nothing is compiled here, so that importing the table costs no time.
"""

from typing import NamedTuple


class KeyShape(NamedTuple):
    """A key is one of the plain `prefixes`, and then what the pattern `body` matches."""

    what: str
    prefixes: tuple[str, ...]
    body: str


PRIVATE_KEY_EDGE = "[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"  # follows "-----BEGIN " or "-----END "

KEY_SHAPES = (
    KeyShape("an Anthropic key", ("sk-ant-",), r"[a-z]{3,5}\d\d-[\w-]{80,200}"),
    KeyShape("an OpenAI key", ("sk-proj-", "sk-svcacct-", "sk-admin-"), r"[\w-]{48,250}"),
    KeyShape("an OpenAI key", ("sk-",), "[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}"),
    KeyShape("an OpenRouter key", ("sk-or-",), "v1-[0-9a-f]{64}"),
    KeyShape("a Groq key", ("gsk_",), "[A-Za-z0-9]{52}"),
    KeyShape("an xAI key", ("xai-",), "[A-Za-z0-9]{80}"),
    KeyShape("a Perplexity key", ("pplx-",), "[A-Za-z0-9]{48}"),
    KeyShape("a Hugging Face token", ("hf_", "api_org_"), "[A-Za-z0-9]{34}"),
    KeyShape("an AWS access key", ("AKIA", "ASIA"), "[A-Z0-9]{16}"),
    KeyShape("a Google API key", ("AIza",), r"[\w-]{35}"),
    KeyShape("a Google client secret", ("GOCSPX-",), r"[\w-]{28}"),
    KeyShape("a DigitalOcean token", ("doo_v1_", "dop_v1_", "dor_v1_"), "[0-9a-f]{64}"),
    KeyShape("a Supabase token", ("sbp_",), "[0-9a-f]{40}"),
    KeyShape("a GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), "[A-Za-z0-9]{36,76}"),
    KeyShape("a GitHub token", ("github_pat_",), "[A-Za-z0-9]{22}_[A-Za-z0-9]{59}"),
    KeyShape("a GitLab token", ("glpat-",), r"[\w-]{20,300}"),
    KeyShape("an Atlassian token", ("ATATT3",), r"[\w=-]{186}"),
    KeyShape("an npm token", ("npm_",), "[A-Za-z0-9]{36}"),
    KeyShape("a PyPI token", ("pypi-Ag",), r"[\w-]{60,1000}"),
    KeyShape("a RubyGems key", ("rubygems_",), "[0-9a-f]{48}"),
    KeyShape("a Docker token", ("dckr_pat_", "dckr_oat_"), r"[\w-]{27,32}"),
    KeyShape("an age key", ("AGE-SECRET-KEY-1",), "[A-Z0-9]{58}"),
    KeyShape("a Slack token", ("xoxb-", "xoxp-"), r"(?:\d{10,13}-){2,3}[A-Za-z0-9]{24,34}"),
    KeyShape("a Linear key", ("lin_api_",), "[A-Za-z0-9]{40}"),
    KeyShape("a SendGrid key", ("SG.",), r"[\w-]{22}\.[\w-]{43}"),
    KeyShape("a Stripe key", ("sk_live_", "rk_live_"), "[A-Za-z0-9]{24,247}"),
    KeyShape("a Shopify token", ("shpat_", "shpca_", "shppa_", "shpss_"), "[0-9a-fA-F]{32}"),
)

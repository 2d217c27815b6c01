"""Why DistilBERT calls a sentence positive or negative. The model is a `transformers` pipeline.

    pip install ".[torch]" transformers
    python examples/sentiment.py "The plot is thin, but the acting is superb."

The model is fetched from Hugging Face.
"""

import argparse
from itertools import product

from transformers import pipeline

from fidex import Explainer

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# A real study would pass the texts that the model meets. These only give the rules their figures.
SUBJECTS = "The film", "The plot", "The acting", "This book", "Our dinner", "The service"
VERDICTS = "superb", "a delight", "not bad", "warm and funny", "dull", "a mess", "thin", "not good"
TEXTS = [f"{subject} is {verdict}." for subject, verdict in product(SUBJECTS, VERDICTS)]

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("text", nargs="?", default="The plot is thin, but the acting is superb.")
text = parser.parse_args().text

explainer = Explainer(pipeline("text-classification", NAME, batch_size=64), TEXTS)
print(explainer.explain(text, "robust", max_model_calls=1000), end="\n\n")
print(explainer.reasons([text]).to_string(index=False), end="\n\n")
print(explainer.contrast(text))

"""Writes a text's token ids, downloads distilgpt2, and prints the path of its weights."""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "distilbert/distilgpt2"


def main() -> None:
    """The downloads go to Hugging Face's cache, and happen once."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a UTF-8 file to read")
    parser.add_argument("tokens", type=Path, help="the .npy file to write")
    arguments = parser.parse_args()
    try:
        text = arguments.text.read_text(encoding="utf-8")
        ids = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).encode(text).ids
        with arguments.tokens.open("wb") as file:
            np.save(file, np.array(ids, np.int32))
        print(hf_hub_download(MODEL, "model.safetensors"))
    except UnicodeDecodeError as error:
        parser.error(f"{arguments.text} is not UTF-8: {error}")
    except OSError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

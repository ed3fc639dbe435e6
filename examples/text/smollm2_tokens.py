"""Downloads SmolLM2, and converts between texts and its token ids."""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# How the model was taught to take a question.
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def tokenizer() -> Tokenizer:
    """The downloads go to Hugging Face's cache, and happen once."""
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))


def fetch() -> Path:
    """The folder with the model's files."""
    hf_hub_download(MODEL, "config.json")
    return Path(hf_hub_download(MODEL, "model.safetensors")).parent


def encode(text: str, tokens: Path) -> None:
    """Writes a .npy file."""
    with tokens.open("wb") as file:
        np.save(file, np.array(tokenizer().encode(text).ids, np.int32))


def main() -> None:
    """Runs one command."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("fetch", help="download the model, and print its folder")
    text = commands.add_parser("encode", help="write the ids of a text")
    text.add_argument("text", type=Path, help="a UTF-8 file to read")
    chat = commands.add_parser("ask", help="write the ids of a prompt that asks a question")
    chat.add_argument("question")
    for command in text, chat:
        command.add_argument("tokens", type=Path, help="the .npy file to write")
    decode = commands.add_parser("decode", help="print the text of some ids")
    decode.add_argument("ids", type=int, nargs="*")
    arguments = parser.parse_args()
    try:
        if arguments.command == "fetch":
            print(fetch())
        elif arguments.command == "encode":
            encode(arguments.text.read_text(encoding="utf-8"), arguments.tokens)
        elif arguments.command == "ask":
            encode(CHAT.format(arguments.question), arguments.tokens)
        else:
            print(tokenizer().decode(arguments.ids))
    except UnicodeDecodeError as error:
        parser.error(f"{arguments.text} is not UTF-8: {error}")
    except (OSError, OverflowError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

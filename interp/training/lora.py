"""Fitting an adapter to examples."""

import math
import shutil
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors import SafetensorError
from transformers.pytorch_utils import Conv1D

from interp.core import progress
from interp.core.errors import InterpError, first_line
from interp.core.files import UNFINISHED, storage_error, sync
from interp.model.adapter import CHECKPOINTS, CONFIG, WEIGHTS
from interp.model.adapting import adaptable
from interp.model.hardware import is_out_of_memory, memory_guard
from interp.model.loaded import Model
from interp.model.network import choosing_kernels, evaluating
from interp.training import checkpoints
from interp.training.loss import collate, completion_loss, example_loss
from interp.training.processes import PATIENCE, ProcessGroup
from interp.training.settings import TrainingOptions

Example = Mapping[str, Any]  # a row of examples.parquet

_CHECKPOINTS_IN_A_TRAINING = 20


class Lora:
    """A new adapter on a model, which itself stays as it is. `recipe` is the manifest's."""

    def __init__(self, model: Model, recipe: Mapping[str, Any], folder: Path, processes: ProcessGroup) -> None:
        self._recipe = recipe
        self._folder = folder
        self._processes = processes
        network = adaptable(model)
        blocks = model.family.blocks
        linear = {
            name: isinstance(module, Conv1D)
            for name, module in network.get_submodule(blocks).named_modules(prefix=blocks)
            if isinstance(module, torch.nn.Linear | Conv1D)
        }
        config = peft.LoraConfig(
            task_type="CAUSAL_LM",
            r=recipe["lora_rank"],
            lora_alpha=recipe["lora_alpha"],
            lora_dropout=recipe["lora_dropout"],
            target_modules=sorted(linear),
            fan_in_fan_out=any(linear.values()),
        )
        if processes.settings.group(TrainingOptions).recompute_activations:
            enable = getattr(network, "activation_checkpointing_enable", None) or network.gradient_checkpointing_enable
            enable({"use_reentrant": False})
        transformers.set_seed(recipe["seed"] % 2**32)
        self._network = peft.get_peft_model(network, config, revision=model.revision)

    def fit(self, examples: Sequence[Example]) -> list[float]:
        """Goes on from the latest checkpoint. Returns the loss of every optimiser step."""
        arguments = self._arguments()
        resumed = checkpoints.latest(self._folder / CHECKPOINTS)
        if resumed:
            progress.say(f"Going on from {resumed.name}")
        remedy = "Pass --recompute-activations"
        with memory_guard("training", remedy), progress.quiet_transformers(), warnings.catch_warnings(action="ignore"):
            counter = _Counter()
            trainer = transformers.Trainer(
                self._network,
                arguments,
                collate,
                list(examples),
                compute_loss_func=completion_loss,
                callbacks=[checkpoints.MarkingWhole(self._processes), counter],
            )
            trainer.remove_callback(transformers.PrinterCallback)
            try:
                with choosing_kernels():
                    trainer.train(resume_from_checkpoint=resumed and str(resumed))
            except Exception as error:
                if isinstance(error, InterpError) or is_out_of_memory(error):
                    raise
                if resumed and not counter.began:
                    raise InterpError(
                        f"{resumed} is damaged ({first_line(error)}). Delete it and repeat the command: "
                        "the completions are kept, and the training starts again."
                    ) from error
                # torch reports a full disk as a RuntimeError of its zip writer.
                if isinstance(error, OSError | SafetensorError) or "inline_container" in str(error):
                    raise storage_error(self._folder / CHECKPOINTS, error) from error
                raise
            finally:
                counter.close()
        return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]

    def losses(self, example: Example) -> tuple[float, float]:
        """The mean loss of its completion's tokens, without the adapter and with it."""
        with evaluating(self._network), memory_guard("measuring the held-out loss"):
            with self._network.disable_adapter():
                before = example_loss(self._network, example)
            return before, example_loss(self._network, example)

    def save(self) -> None:
        draft = self._folder / f"{UNFINISHED}adapter"
        try:
            self._network.save_pretrained(str(draft), save_embedding_layers=False)
            sync(draft)
            for name in (CONFIG, WEIGHTS):
                (draft / name).replace(self._folder / name)
        except (OSError, SafetensorError) as error:
            raise storage_error(self._folder, error) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _arguments(self) -> Any:
        recipe = self._recipe
        device = self._network.device
        arguments = transformers.TrainingArguments(
            output_dir=str(self._folder / CHECKPOINTS),
            per_device_train_batch_size=1,
            gradient_accumulation_steps=recipe["train_batch_size"] // self._processes.size,
            num_train_epochs=recipe["epochs"],
            learning_rate=recipe["learning_rate"],
            lr_scheduler_type="cosine",
            # Rounded down: the first step of a warm-up has a rate of 0, and a short training has none to spare.
            warmup_steps=math.floor(recipe["warmup"] * recipe["steps"]),
            optim="adamw_torch",
            weight_decay=0.0,
            max_grad_norm=1.0,
            seed=recipe["seed"] % 2**32,
            fp16=device.type == "cuda" and self._network.dtype == torch.float16,
            use_cpu=device.type == "cpu",
            save_steps=max(1, recipe["steps"] // _CHECKPOINTS_IN_A_TRAINING),
            logging_steps=1,
            disable_tqdm=True,
            report_to="none",
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            ddp_find_unused_parameters=False,
            ddp_timeout=int(PATIENCE.total_seconds()),
        )
        arguments._n_gpu = min(arguments.n_gpu, 1)  # or one process would copy the model to every GPU
        return arguments


class _Counter(transformers.TrainerCallback):  # type: ignore[misc]
    """Progress in interp's manner, from the step where the Trainer takes up its work."""

    def __init__(self) -> None:
        self.began = False
        self._open = ExitStack()
        self.close = self._open.close

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self.began:
            self.began = True
            self._advance = self._open.enter_context(progress.task("Training", state.max_steps - state.global_step))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._advance(1)

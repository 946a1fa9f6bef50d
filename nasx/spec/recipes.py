"""The named recipes: the defaults, and those of the papers' releases."""

from nasx.spec.recipe import Augmentation, Recipe

SHORT = Recipe()
FINETUNE = SHORT.changed(
    {
        "full_steps": 1200,
        "optimizer": "adamw",
        "learning_rate": 0.002,
        "loss": "aligned",
        "class_gain": 0.25,  # A lighter class term gives tighter boxes. See docs/benchmarks.md.
        "fit_anchors": False,
        "pretrained_rate": 1.0,
        "augment": {"mosaic": 0.5, "mosaic_until": 0.7, "scale": 1.5, "colour": 0.3},
    }
)
# A model that has already learnt the data loses what it knows at the rate that new classes need.
REFINE = FINETUNE.changed({"learning_rate": 0.0003, "adapt": False})
# A start with this AP50 counts as a finished model. Strong augmentation and the noisy statistics
# of small batches would harm it, so it trains with frozen batch norms and `gentle` augmentation.
FINISHED_AP50 = 0.75
_GENTLE = {"mosaic": 0.0, "scale": 1.1, "shift": 0.05, "colour": 0.1}


def gentle(augmentation: Augmentation) -> Augmentation:
    """For a finished model. A field that differs from fine-tuning's is the user's, and stays."""
    usual, own = dict(FINETUNE.augment), dict(augmentation)
    changes = {name: value for name, value in _GENTLE.items() if own[name] == usual[name]}
    return augmentation.model_copy(update=changes)


_PUBLISHED = Recipe(
    grow_batch=False,
    adapt=False,
    finish=0.0,
    fit_anchors=False,
    branch_scale=1.0,
    frozen_stride=0,
    pretrained_rate=1.0,
    warmup=0.0,
    augment=Augmentation(black_padding=0.0, antialias=1.0),
)

# The large batches are reached by accumulation, so that one ordinary GPU can hold a step.
_YOGA = _PUBLISHED.changed(
    {
        "epochs": 300,
        "batch_size": 16,
        "accumulate_to": 128,
        "optimizer": "sgd",
        "learning_rate": 0.01,
        "momentum": 0.937,
        "weight_decay": 0.001,  # 0.0005 for each 64 images
        "schedule": "cosine",
        "warmup": 0.01,
        "warmup_steps": 1000,
        "warmup_momentum": 0.8,
        "warmup_bias_rate": 0.1,
        "ema": 0.9999,
        "batch_norm_momentum": 0.03,
        "objectness_gain": 1.0,
        "class_gain": 0.5,
        "augment": {
            "mosaic": 1.0,
            "hue": 0.015,
            "saturation": 0.7,
            "colour": 0.4,
            "scale": 1.5,
            "shrink": 0.5,
        },
    }
)
_YOGA_LARGE = _YOGA.changed(
    {
        "batch_size": 8,
        "accumulate_to": 64,
        "weight_decay": 0.0005,
        "final_rate": 0.1,
        "objectness_gain": 0.7,
        "class_gain": 0.3,
        "augment": {"scale": 1.9, "shrink": 0.1, "mixup": 0.1},
    }
)
_DARKNET = _PUBLISHED.changed(
    {"loss": "darknet", "box_gain": 1.0, "objectness_gain": 1.0, "class_gain": 1.0}
)
_YOLO_RET = _DARKNET.changed(
    {
        "epochs": 250,
        "frozen_phase": 0.4,
        "second_phase_rate": 0.1,
        "optimizer": "adam",
        "learning_rate": 0.001,
        "weight_decay": 0.0,
        "schedule": "cosine",
        "box_loss": "giou",
        "nms_iou": 0.5,
        "augment": {
            "scale": 2.0,
            "shrink": 0.25,
            "aspect": 0.3,
            "shift": 0.25,
            "colour": 0.0,
            "hue": 0.5,
            "saturation": 0.5,
            "gamma": (0.8, 2.0),
            "contrast": 0.1,
            "jpeg_quality": 80,
        },
    }
)
_YOLOV4_TINY = _DARKNET.changed(
    {
        "epochs": 1082,  # 2,000,200 updates of 64 images, on COCO's 118,287
        "batch_size": 16,
        "accumulate_to": 64,
        "optimizer": "sgd",
        "learning_rate": 0.00261,
        "weight_decay": 0.0005,
        "schedule": "steps",
        "warmup_steps": 1000,
        "box_gain": 0.07,
        "ignore_iou": 0.7,
    }
)

RECIPES = {
    "short": SHORT,
    "finetune": FINETUNE,
    "refine": REFINE,
    "yoga-n": _YOGA.changed({"final_rate": 0.01, "label_smoothing": 0.01}),
    "yoga-s": _YOGA.changed({"schedule": "linear", "final_rate": 0.2}),
    "yoga-m": _YOGA_LARGE,
    "yoga-l": _YOGA_LARGE.changed({"epochs": 250, "warmup": 0.012}),
    "yolo-ret": _YOLO_RET,
    # The paper lists self-adversarial training; its release has it switched off.
    "yolo-ret-adversarial": _YOLO_RET.changed({"adversarial_gain": 0.2}),
    "yolov4-tiny": _YOLOV4_TINY,
    "yolov4-tiny-3l": _YOLOV4_TINY.changed({"epochs": 271}),  # 500,200 updates
}

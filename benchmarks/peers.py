"""The peers, each as a process of its own. None imports crosslens.

export GRAPH                   the checkpoint's image tower through torch.onnx, as it comes
export-text GRAPH              its text tower, likewise
index GRAPH FOLDER OUT         stock ONNX Runtime in fp32 on all cores, after Pillow's full decode
search VECTORS TEXT            a transformers script that answers a query from saved vectors
list FOLDER                    lists a folder's files with their sizes and times
lance FOLDER                   opens a LanceDB table and answers one query
"""

import os
import sys

MODEL = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
BATCH = 8  # faster than one at a time


def export(graph):
    import torch
    from transformers import SiglipVisionModel

    tower = SiglipVisionModel.from_pretrained(MODEL, revision=REVISION).eval()
    example = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(tower, example, graph, input_names=["pixels"], dynamic_shapes=({0: "batch"},))


def export_text(graph):
    import torch
    from transformers import SiglipTextModel

    tower = SiglipTextModel.from_pretrained(MODEL, revision=REVISION).eval()
    torch.onnx.export(tower, (torch.zeros(1, 64, dtype=torch.long),), graph, input_names=["ids"])


def index(graph, folder, out):
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import onnxruntime
    from PIL import Image

    def pixels(name):
        image = Image.open(os.path.join(folder, name)).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        return np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1

    session, names, vectors = onnxruntime.InferenceSession(graph), sorted(os.listdir(folder)), []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(names), BATCH):
            batch = np.stack(list(pool.map(pixels, names[start : start + BATCH])))
            vectors.append(session.run(None, {"pixels": batch})[1])
    np.save(out, np.concatenate(vectors))


def search(vectors, text):
    import numpy as np
    import torch
    from transformers import AutoTokenizer, SiglipTextModel

    cached = {"revision": REVISION, "local_files_only": True}
    ids = AutoTokenizer.from_pretrained(MODEL, **cached)(text, padding="max_length", max_length=64, return_tensors="pt")
    with torch.no_grad():
        query = SiglipTextModel.from_pretrained(MODEL, **cached)(ids.input_ids).pooler_output[0].numpy()
    print(np.argsort(-np.load(vectors) @ query)[:10])


def list_files(folder):
    print(len([entry.stat() for root, _, _ in os.walk(folder) for entry in os.scandir(root)]))


def lance(folder):
    import lancedb

    print(
        len(
            lancedb.connect(folder).open_table("images").search([1.0] * 768).distance_type("cosine").limit(10).to_list()
        )
    )


if __name__ == "__main__":
    {
        "export": export,
        "export-text": export_text,
        "index": index,
        "search": search,
        "list": list_files,
        "lance": lance,
    }[sys.argv[1]](*sys.argv[2:])

"""A place and its actors in MuJoCo, which draws them and casts a scanner's rays."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.following.geometry import Pose
from ptav_ros.simulation.spatial.actors import Actor
from ptav_ros.simulation.spatial.meshes import Part
from ptav_ros.simulation.spatial.places import Place
from ptav_ros.simulation.world import Camera

_NEEDS = "the 3D scenes need MuJoCo and EGL: pip install mujoco, and apt install libegl1 libgl1-mesa-dri ({})"

# Mesa then draws on the calling thread, which is cheapest for small images.
os.environ.setdefault("LP_NUM_THREADS", "0")
try:
    import mujoco
    import mujoco.egl  # which needs no display
except (ImportError, AttributeError) as error:  # PyOpenGL raises the second where there is no EGL library.
    raise InputError(_NEEDS.format(error)) from None

NEAR = 0.1  # metres
FAR = 2000.0
SCENERY = -1  # in place of an actor's number

_STUDIO = f"""
<mujoco>
  <compiler inertiafromgeom="false" boundmass="1" boundinertia="1"/>
  <statistic extent="1"/>
  <visual>
    <quality offsamples="0" shadowsize="0" numslices="8" numstacks="4" numquads="1"/>
    <map znear="{NEAR}" zfar="{FAR}"/>
    <headlight ambient=".6 .6 .6" diffuse=".12 .12 .12" specular="0 0 0"/>
  </visual>
  <default><geom contype="0" conaffinity="0"/></default>
  <asset><texture type="skybox" builtin="gradient" rgb1=".4 .6 .85" rgb2="1 1 1" width="32"/></asset>
  <worldbody>
    <light type="directional" dir=".45 .3 -.85" diffuse=".45 .45 .42" specular="0 0 0" castshadow="false"/>
    <body mocap="true"><camera quat="0 1 0 0"/></body>
  </worldbody>
</mujoco>
"""


@cache
def _open_gl() -> Any:
    """One context serves the whole process."""
    try:
        context = mujoco.egl.GLContext(1, 1)
    except (ImportError, RuntimeError) as error:
        raise InputError(_NEEDS.format(error)) from None
    context.make_current()
    return context


class _Builder:
    def __init__(self) -> None:
        self.spec = mujoco.MjSpec.from_string(_STUDIO)
        self._materials: dict[int, str] = {}  # by the texture's id

    def add(self, body: Any, part: Part) -> None:
        mesh = self.spec.add_mesh(
            name=f"mesh {len(self.spec.meshes)}",
            uservert=part.mesh.vertices.ravel(),
            userface=part.mesh.faces.ravel(),
            usertexcoord=part.mesh.uv.ravel(),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
            smoothnormal=True,
        )
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, material=self._material(part.texture))
        for limb in part.limbs:
            child = body.add_body(pos=limb.pivot)
            child.add_joint(axis=(0, 1, 0))
            self.add(child, limb)

    def _material(self, image: np.ndarray) -> str:
        if id(image) not in self._materials:
            name = self._materials[id(image)] = f"texture {len(self._materials)}"
            height, width = image.shape[:2]
            texture = self.spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height)
            texture.data = cv2.cvtColor(image, cv2.COLOR_BGR2RGB).tobytes()
            self.spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
        return self._materials[id(image)]


class Renderer:
    """Call `arrange` whenever something has moved, and `close` at the end."""

    def __init__(self, place: Place, actors: Sequence[Actor], camera: Camera) -> None:
        builder = _Builder()
        spec = builder.spec
        for part in place.parts:
            builder.add(spec.worldbody, part)
        for actor in actors:
            builder.add(spec.worldbody.add_body(mocap=True), actor.body)
        spec.cameras[0].fovy = math.degrees(2 * math.atan(camera.height / 2 / camera.focal))
        spec.visual.global_.offwidth = camera.width
        spec.visual.global_.offheight = camera.height
        model = spec.compile()
        self._actors = actors
        self._model = model
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, model.ngeom)
        self._options = mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._camera.fixedcamid = 0
        self._viewport = mujoco.MjrRect(0, 0, camera.width, camera.height)
        _open_gl()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        # The first mocap body is the camera, and the rest are the actors.
        owners = np.maximum(model.body_mocapid[model.body_rootid[model.geom_bodyid]] - 1, SCENERY)
        # A labelled picture shades each geom by its number plus one.
        self._owner_of_shade = np.full(256, SCENERY, np.int8)
        self._owner_of_shade[1 : model.ngeom + 1] = owners
        self._vertex_geoms = np.repeat(np.arange(model.ngeom), model.mesh_vertnum[model.geom_dataid])
        vertices = np.vstack([self._vertices_of(mesh) for mesh in model.geom_dataid])
        moving = owners[self._vertex_geoms] != SCENERY
        self._vertices = vertices[moving]
        self._vertex_geoms = self._vertex_geoms[moving]
        self._splits = np.flatnonzero(np.diff(owners[self._vertex_geoms])) + 1

    def _vertices_of(self, mesh: int) -> np.ndarray:
        start = self._model.mesh_vertadr[mesh]
        return self._model.mesh_vert[start : start + self._model.mesh_vertnum[mesh]]

    def arrange(self, camera: Pose) -> None:
        data = self._data
        data.mocap_pos[0] = camera.position
        mujoco.mju_mat2Quat(data.mocap_quat[0], camera.rotation.ravel())
        joints = []
        for number, actor in enumerate(self._actors, 1):
            sink, angles = actor.posture()
            data.mocap_pos[number] = actor.place.real, actor.place.imag, -sink
            data.mocap_quat[number] = math.cos(actor.heading / 2), 0, 0, math.sin(actor.heading / 2)
            joints += angles
        data.qpos[:] = joints
        mujoco.mj_kinematics(self._model, data)
        mujoco.mj_camlight(self._model, data)
        everything = mujoco.mjtCatBit.mjCAT_STATIC | mujoco.mjtCatBit.mjCAT_DYNAMIC
        mujoco.mjv_updateScene(self._model, data, self._options, None, self._camera, everything, self._scene)

    def surfaces(self) -> list[np.ndarray]:
        """Points all over each actor, in the world."""
        rotations = self._data.geom_xmat[self._vertex_geoms].reshape(-1, 3, 3)
        points = np.einsum("nij,nj->ni", rotations, self._vertices) + self._data.geom_xpos[self._vertex_geoms]
        return np.split(points, self._splits)

    def colours(self) -> np.ndarray:
        """BGR."""
        return cv2.cvtColor(self._draw(labelled=False), cv2.COLOR_RGB2BGR)

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The actor's number in each pixel, and the depth in metres."""
        nearness = np.empty((self._viewport.height, self._viewport.width), np.float32)
        shades = cv2.extractChannel(self._draw(labelled=True, nearness=nearness), 0)
        return cv2.LUT(shades, self._owner_of_shade), NEAR * FAR / (NEAR + nearness[::-1] * (FAR - NEAR))

    def _draw(self, labelled: bool, nearness: np.ndarray | None = None) -> np.ndarray:
        flags = self._scene.flags
        flags[mujoco.mjtRndFlag.mjRND_SEGMENT] = flags[mujoco.mjtRndFlag.mjRND_IDCOLOR] = labelled
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, nearness, self._viewport, self._context)
        return cv2.flip(pixels, 0)

    def ranges(self, origin: Sequence[float], headings: np.ndarray, reach: float) -> np.ndarray:
        """Along level rays. Infinite where there is nothing within reach."""
        rays = np.column_stack([np.cos(headings), np.sin(headings), np.zeros_like(headings)])
        found = np.empty(len(rays))
        geoms = np.empty(len(rays), np.int32)
        start = np.array(origin, float)
        mujoco.mj_multiRay(
            self._model, self._data, start, rays.ravel(), None, True, -1, geoms, found, None, len(rays), reach
        )
        return np.where((found < 0) | (found > reach), np.inf, found)

    def close(self) -> None:
        self._context.free()
